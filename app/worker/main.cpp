#include "app/worker/worker_main.h"

int main(int argc, char** argv) { weft::workerMain(argc, argv); }
