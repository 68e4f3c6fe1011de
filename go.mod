module github.com/executor/executor

go 1.25
