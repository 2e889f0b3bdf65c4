# Runs TEST with the seed that randomised tests take from their environment.
set(ENV{PRIMS_SEED} 2024)
execute_process(COMMAND "${TEST}" RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR "The test ended with: ${status}")
endif()
