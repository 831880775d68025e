weft_add_folders(spool run)
