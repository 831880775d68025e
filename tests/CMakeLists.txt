weft_add_folders(support synthetic engine storage profiler views app bench fuzz gpu tooling)
