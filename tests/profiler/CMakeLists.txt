weft_add_folders(capture import analysis session)
