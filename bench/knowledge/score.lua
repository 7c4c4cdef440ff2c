print(("%.3f of the answers were found"):format(require("support.documents_score")(arg[1], true)))
