package main

import (
	"iter"
	"os"
)

// file is a regular file, or a directory that could not be listed.
type file struct {
	path string
	err  error
}

// walk yields the regular files under dir, depth first and sorted by name. dir may be a symbolic
// link. Links inside it are skipped, as are pipes, sockets and devices.
func walk(dir string) iter.Seq[file] {
	return func(yield func(file) bool) { visit(dir, yield) }
}

func visit(dir string, yield func(file) bool) bool {
	entries, err := os.ReadDir(dir)
	if err != nil && !yield(file{dir, err}) {
		return false
	}
	for _, entry := range entries {
		path := join(dir, entry.Name())
		if entry.IsDir() && !visit(path, yield) {
			return false
		}
		if entry.Type().IsRegular() && !yield(file{path: path}) {
			return false
		}
	}
	return true
}

// join keeps dir as it was typed. filepath.Join would turn link/../a into a, which is another file.
func join(dir, name string) string {
	if os.IsPathSeparator(dir[len(dir)-1]) {
		return dir + name
	}
	return dir + string(os.PathSeparator) + name
}
