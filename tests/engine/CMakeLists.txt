weft_add_folders(job plan data checkpoint)
if(WEFT_ENGINE)
  weft_add_folders(model runtime)
endif()
