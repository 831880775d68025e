weft_add_folders(support engine storage profiler views app bench gpu)
