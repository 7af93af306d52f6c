package supervisor

import (
	"syscall"
	"unsafe"
)

// A Use is a set of ways in which a command used a path.
type Use uint32

// The uses.
const (
	LookedUp Use = 1 << iota // It checked whether the file exists, or read its size or times.
	Read
	Executed
	Listed
	LinkRead
	Written
	// Replaced is set if the command truncated or created the file or folder, and had at most looked it up before.
	Replaced
	// Probed is set if it looked the path up before writing or creating it.
	Probed
)

// A State identifies the version of a file. The zero value means that the file does not exist.
type State struct {
	// These come from stat. Modified is the mtime and Changed the ctime, in nanoseconds.
	Mode              uint32
	Size              int64
	Modified, Changed int64
	Inode             uint64
	// Names hashes the entries of a folder that was Listed. Target hashes the target of a link that was read.
	Names, Target uint64
}

// An Access is a path that a command used, and its state at the first use.
type Access struct {
	Path string
	Use  Use
	State
}

// An Observation is all that a command and its descendants used.
type Observation struct {
	Accesses []Access
	// Network is set if the command reached a server other than DNS, the name service or the system log.
	Network bool
	// Complete is false if the host cannot observe, or if a use may have been missed.
	Complete bool
}

// StateOf returns the parts of a path's state that matter for a use.
func StateOf(path string, use Use) (state State) {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) == nil {
		modified, changed := timesOf(&stat)
		state = State{Mode: uint32(stat.Mode), Size: stat.Size, Modified: modified, Changed: changed, Inode: stat.Ino} //nolint:unconvert // Mode has 16 bits on macOS.
	}
	if use&Listed != 0 {
		for _, name := range listFolder(path) {
			if name != PythonCache {
				state.Names += hash(name) // A sum does not depend on the order.
			}
		}
	}
	if use&LinkRead != 0 {
		if target := readLink(path); target != "" {
			state.Target = hash(target)
		}
	}
	return state
}

// PythonCache is the folder in which Python keeps compiled modules. It is not observed, since Python
// looks up each module's source as well.
const PythonCache = "__pycache__"

// hash is FNV-1a, with a last step that keeps sums of hashes from cancelling out.
func hash(text string) uint64 {
	const offset, prime = 14695981039346656037, 1099511628211
	sum := uint64(offset)
	for i := range len(text) {
		sum = (sum ^ uint64(text[i])) * prime
	}
	sum = (sum ^ sum>>32) * 0x9e3779b97f4a7c15
	return sum ^ sum>>29
}

// readLink returns "" if path is not a symbolic link.
func readLink(path string) string {
	var target [4096]byte
	n, _ := syscall.Readlink(path, target[:])
	return string(target[:max(n, 0)])
}

// An encoded Observation is a byte of flags and then, for each access, an accessRecord and the path.
type accessRecord struct {
	State
	use    Use
	length uint32
}

const networkFlag, completeFlag = 1, 2

func (o Observation) encode() []byte {
	message := []byte{0}
	if o.Network {
		message[0] |= networkFlag
	}
	if o.Complete {
		message[0] |= completeFlag
	}
	for _, access := range o.Accesses {
		message = append(append(message, memoryOf(&accessRecord{access.State, access.Use, uint32(len(access.Path))})...), access.Path...)
	}
	return message
}

// DecodeObservation reads the bytes that follow an Observed event.
func DecodeObservation(message []byte) Observation {
	o := Observation{Network: message[0]&networkFlag != 0, Complete: message[0]&completeFlag != 0}
	for message = message[1:]; len(message) > 0; {
		var record accessRecord
		copy(memoryOf(&record), message)
		message = message[unsafe.Sizeof(record):]
		o.Accesses = append(o.Accesses, Access{string(message[:record.length]), record.use, record.State})
		message = message[record.length:]
	}
	return o
}
