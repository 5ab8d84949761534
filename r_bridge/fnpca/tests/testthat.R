library(testthat)
library(fnpca)

test_check("fnpca")
