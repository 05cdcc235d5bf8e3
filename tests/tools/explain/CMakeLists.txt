gloam_test(explain SOURCES stock_cfgs_test.cpp USES gloam_explain)
