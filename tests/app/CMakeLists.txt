weft_add_folders(cli gui)
