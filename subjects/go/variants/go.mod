module variants

go 1.17
