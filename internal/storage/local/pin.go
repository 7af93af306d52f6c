package local

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io/fs"
	"time"

	"sluice/internal/storage"

	"golang.org/x/sys/unix"

	"sluice/internal/plan"
)

// A version holds the fields that a local file's Pin encodes. It omits the device number, which differs between
// machines that mount the same file system.
type version struct {
	inode uint64
	// Times are in nanoseconds. born distinguishes two files that reused one inode number. It is zero if the
	// file system does not record it.
	born, modified, changed int64
	// ends is the fingerprint, a hash of the file's first and last bytes. It is zero if none was taken.
	ends uint64
}

// A pin is the base64 of a format byte followed by the fields of a version, each 8 bytes, big-endian.
const (
	pinFormat = 1
	pinBytes  = 1 + 5*8
)

func (v version) pin() string {
	raw := append(make([]byte, 0, pinBytes), pinFormat)
	for _, field := range [...]uint64{v.inode, uint64(v.born), uint64(v.modified), uint64(v.changed), v.ends} {
		raw = binary.BigEndian.AppendUint64(raw, field)
	}
	return base64.RawStdEncoding.EncodeToString(raw)
}

func parsePin(pin string) (version, error) {
	raw, err := base64.RawStdEncoding.DecodeString(pin)
	if err != nil || len(raw) != pinBytes || raw[0] != pinFormat {
		return version{}, errors.New("the file's pin is in an unknown format")
	}
	field := func(i int) uint64 { return binary.BigEndian.Uint64(raw[1+8*i:]) }
	return version{field(0), int64(field(1)), int64(field(2)), int64(field(3)), field(4)}, nil
}

func (Store) BasePin(pin string) string {
	v, _ := parsePin(pin) // A malformed pin gives the zero version, which matches no file.
	v.ends = 0
	return v.pin()
}

// IsSameFile reports whether a file that another machine pinned is at the same path here, with the same inode, times and
// size. An NFS server knows when a file was created, but its clients may not.
func IsSameFile(file plan.File) bool {
	pinned, pinErr := parsePin(file.Pin)
	now, err := statPath(file.Location)
	if now.born == 0 || pinned.born == 0 {
		now.born = pinned.born
	}
	now.ends = pinned.ends
	return pinErr == nil && err == nil && now.version == pinned && now.size == file.Size
}

// A status is the result of stat.
type status struct {
	version
	device uint64
	mode   uint32
	size   int64
}

func statBy(call func(*unix.Stat_t) error) (status, error) {
	var s unix.Stat_t
	err := retryEINTR(func() error { return call(&s) })
	return status{
		version: version{inode: s.Ino, modified: s.Mtim.Nano(), changed: s.Ctim.Nano()},
		device:  uint64(s.Dev),  //nolint:unconvert // The types differ between systems.
		mode:    uint32(s.Mode), //nolint:unconvert // The types differ between systems.
		size:    s.Size,
	}, err
}

func (s status) info(location string) storage.Info {
	info := storage.Info{
		File:    plan.File{Location: location},
		Mode:    fs.FileMode(s.mode).Perm(),
		ModTime: time.Unix(0, s.modified),
		ID:      storage.ID{Volume: s.device, Number: s.inode},
	}
	switch s.mode & unix.S_IFMT {
	case unix.S_IFREG:
		info.Size, info.Pin = s.size, s.pin()
	case unix.S_IFDIR:
		info.Mode |= fs.ModeDir
	default:
		info.Mode |= fs.ModeIrregular
	}
	return info
}

// retryEINTR repeats a system call that a signal interrupted.
func retryEINTR(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
