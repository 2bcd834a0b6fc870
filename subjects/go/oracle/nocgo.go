//go:build !cgo

package main

func callC() {}

func inCallback() { <-never }
