// Package coordsfile reads the chip coordinates that a job or an operator provides in a file.
package coordsfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fleetmon/fleetmon/internal/collect/hostio/confine"
	"github.com/fleetmon/fleetmon/internal/collect/source"
	"github.com/fleetmon/fleetmon/internal/topology/grid"
	"github.com/fleetmon/fleetmon/internal/transport"
)

const (
	maxSize    = 64 << 10
	formatHint = `want JSON such as {"coords": [[0, 2, 0], [1, 2, 0]]}`
)

// File is a coordinates file as it was read.
type File struct {
	Path     string
	Modified time.Time
	// Coords lists its distinct positions.
	Coords []grid.Vector
}

// Read reads the file. It is small, so it is read for every report. A job writes it, so
// errors never quote its content.
func Read(path string) (File, error) {
	data, modified, err := load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}, source.Absent("there is no " + path)
	}
	var coords []grid.Vector
	if err == nil {
		coords, err = parse(data)
	}
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	return File{Path: path, Modified: modified, Coords: coords}, nil
}

func load(path string) (data []byte, modified time.Time, err error) {
	file, info, err := open(path)
	if err != nil {
		return nil, time.Time{}, err
	}
	defer file.Close()
	if info.Size() > maxSize {
		return nil, time.Time{}, errors.New("larger than 64 KiB")
	}
	data, err = io.ReadAll(transform.NewReader(io.LimitReader(file, maxSize), unicode.BOMOverride(transform.Nop)))
	return data, info.ModTime(), err
}

func open(path string) (*os.File, fs.FileInfo, error) {
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.OpenRoot(folder)
	if err != nil {
		return nil, nil, err
	}
	defer dir.Close()
	// A Kubernetes volume reaches its files through links, but a job's link must not lead out of the folder.
	name := filepath.Base(path)
	if _, err := dir.Stat(name); err != nil {
		return nil, nil, err
	}
	target, err := filepath.EvalSymlinks(filepath.Join(folder, name))
	if err == nil {
		name, err = filepath.Rel(folder, target)
	}
	if err != nil {
		return nil, nil, err
	}
	return confine.Open(dir, name)
}

func parse(data []byte) (coords []grid.Vector, err error) {
	var file struct {
		Coords [][]*int32 `json:"coords"`
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("the file is empty; " + formatHint)
	}
	if err := json.Unmarshal(data, &file); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d is not valid JSON; %s",
				1+bytes.Count(data[:syntax.Offset], []byte("\n")), formatHint)
		}
		return nil, errors.New(formatHint + ", with whole numbers")
	}
	if len(file.Coords) == 0 {
		return nil, errors.New("no coordinates; " + formatHint)
	}
	for i, numbers := range file.Coords {
		// Two numbers on a slice of three dimensions would put the host in the wrong plane.
		if len(numbers) != 3 || slices.Contains(numbers, nil) {
			return nil, fmt.Errorf("coordinate %d is not three numbers; on a flat slice, z is 0", i+1)
		}
		var at grid.Vector
		for axis, n := range numbers {
			at[axis] = int(*n)
		}
		// The two devices of a chip share a position.
		if !slices.Contains(coords, at) {
			coords = append(coords, at)
		}
		if len(coords) > transport.MaxChips {
			return nil, fmt.Errorf("more than %d chips; list only this host's", transport.MaxChips)
		}
	}
	return coords, nil
}
