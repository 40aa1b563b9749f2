from hf_storal.parsing import Parser as Parser
