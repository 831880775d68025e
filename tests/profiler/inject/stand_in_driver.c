/* A libcuda.so.1 that can only be loaded, which is all that Weft asks of it. */
int cuInit(unsigned flags) { return flags == 0 ? 0 : 1; }
