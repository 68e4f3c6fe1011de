package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

var errIrregular = errors.New("no longer a regular file")

// hash returns f's line of output. It also writes what it reads to meter.
func (f file) hash(ctx context.Context, meter io.Writer) (string, error) {
	if f.err != nil {
		return "", f.err
	}
	r, err := os.OpenFile(f.path, openFlags, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = r.Close() }()
	stop := context.AfterFunc(ctx, func() { _ = r.Close() }) // cuts a long read short
	defer stop()

	info, err := r.Stat()
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", &fs.PathError{Op: "open", Path: f.path, Err: errIrregular}
	}
	digest := sha256.New()
	if _, err := io.Copy(io.MultiWriter(digest, meter), r); err != nil {
		return "", err
	}
	return format(digest.Sum(nil), filepath.ToSlash(f.path)), nil
}

var escaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)

// format writes a line as sha256sum does: a leading backslash says that the name is escaped.
func format(sum []byte, name string) string {
	if escaped := escaper.Replace(name); escaped != name {
		return fmt.Sprintf("\\%x  %s\n", sum, escaped)
	}
	return fmt.Sprintf("%x  %s\n", sum, name)
}
