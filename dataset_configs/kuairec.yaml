# KuaiRec (Gao et al. 2022) is not in RecBole's download list. Fetch it from its authors, then:
#   recbole-pane import big_matrix.csv --name kuairec
like_threshold: 2       # a watch ratio, as its authors suggest
