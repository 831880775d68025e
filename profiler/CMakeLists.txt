weft_add_folders(capture inject import analysis collect session)
