module oracle

go 1.17
