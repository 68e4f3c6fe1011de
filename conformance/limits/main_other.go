//go:build !linux

package main

import "log"

func main() { log.Fatal("limits: the memory cap needs Linux") }
