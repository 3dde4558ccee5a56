// Package blocks packs the readings of many subjects, over a short period, into a compressed block.
// The package does no I/O, and does not know what the numbers mean. docs/internals/formats.md describes the columns.
//
// # Format
//
// A block is a header followed by the columns. The header and each column are stored as a length and a Zstandard
// frame. A length of 0 means that all values are zero. Numbers are protobuf varints, and differences are
// zigzag-encoded. The header has, in this order:
//
//  1. The format (1), the number of points, and each point's time as a difference from the one before. The first
//     point is at the block's started_at.
//  2. The number of subjects, and each subjects.key in 8 bytes, little-endian. A key repeats if its subject left and
//     came back.
//  3. Each subject's number of rows, first point and number of points.
//
// A column's values are ordered by point, then subject, then row. Each value is the difference from that row's
// previous value. Values start at 0, and wrap at 64 bits.
package blocks

// Columns is the number of values in a Row.
const Columns = 7

// Row is the values of one chip, host or slice at one point in time. 0 stands for no value.
type Row [Columns]uint64

const (
	// version is the first number of a block's header.
	version = 1
	// maxPoints and maxRows bound what a damaged block can make a reader do. maxRows is for one point.
	maxPoints = 1 << 10
	maxRows   = 1 << 19
)

// subject is something that has the same number of rows at each of some consecutive points.
type subject struct {
	key int64
	// width is its number of rows at each point.
	width int
	// It has rows from the point first up to, and not including, the point end.
	first, end int
	// offset is the place of its first row among those of all subjects.
	offset int
}

func (s *subject) has(point int) bool { return s.first <= point && point < s.end }
