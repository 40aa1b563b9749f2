from hf_storal.evaluation.report import results_table as results_table
