// Package confine opens files in folders that other users can write to.
package confine

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// Open opens a regular file under root. It refuses a link in the last element,
// and any that leads out of root. It opens nothing else, since opening a device
// can have effects and a pipe would block.
func Open(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
	seen, err := root.Lstat(name)
	if err != nil {
		return nil, nil, err
	}
	if !seen.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%s is not a regular file", name)
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil || !os.SameFile(seen, info) {
		file.Close()
		return nil, nil, fmt.Errorf("%s was replaced while it was opened", name)
	}
	return file, info, nil
}
