weft_add_folders(support synthetic engine storage profiler views app embedding bench fuzz gpu tooling)
