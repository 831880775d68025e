weft_add_folders(scene report)
if(WEFT_GUI)
  weft_add_folders(qt)
endif()
