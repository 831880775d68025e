weft_add_folders(cli worker gui)
