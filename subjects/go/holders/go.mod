module holders

go 1.20
