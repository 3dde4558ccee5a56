// Package sysfile reads the small text files of sysfs, /proc and /etc.
package sysfile

import (
	"io"
	"os"
	"path/filepath"
	"strings"
)

// maxSize is one page, which is all that a sysfs attribute can hold.
const maxSize = 4096

// Read returns the start of a file, without surrounding space. It does not go
// by the file's size, which sysfs and /proc make up.
func Read(path ...string) (string, error) {
	file, err := os.Open(filepath.Join(path...))
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSize))
	return strings.TrimSpace(string(data)), err
}

// LinkName returns the last element of a link's target.
func LinkName(path ...string) (string, error) {
	target, err := os.Readlink(filepath.Join(path...))
	if err != nil {
		return "", err
	}
	return filepath.Base(target), nil
}
