package depend

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/zeebo/xxh3"

	"sluice/pipes"
)

// maxHashedBytes avoids reading a whole database of which a command uses little. A larger file outside the job
// is identified by its size, times and inode.
const maxHashedBytes = 256 << 20

func isRegular(state pipes.FileState) bool { return state.Mode&syscall.S_IFMT == syscall.S_IFREG }

func isFolder(state pipes.FileState) bool { return state.Mode&syscall.S_IFMT == syscall.S_IFDIR }

const readOrRun = pipes.Read | pipes.Executed

func isOnlyWritten(use pipes.Use) bool { return use&pipes.Written != 0 && use&readOrRun == 0 }

// describe returns the value of File.State for the file at path. It returns false if the file changed before
// its content could be hashed.
func (c *Checker) describe(path string, file File, state pipes.FileState) (description string, ok bool) {
	ok = true
	switch executable := state.Mode&0o111 != 0; {
	case state.Mode == 0:
	case isFolder(state):
		description = fmt.Sprintf("folder %x", state.Names)
	case !isRegular(state):
		description = "special"
	case isOnlyWritten(file.Use): // The command only depends on whether it exists.
		description = "written"
	case file.Hashed:
		sum := c.hash(path, state)
		description, ok = fmt.Sprintf("%t %s", executable, sum), sum != ""
	case file.Use&readOrRun == 0: // Only stat was called. Leave out the inode, which differs between machines.
		description = fmt.Sprintf("%t %d %d", executable, state.Size, state.Modified)
	default:
		description = fmt.Sprintf("%d %d %d %d", state.Size, state.Modified, state.Changed, state.Inode)
	}
	if state.Target != 0 {
		description += fmt.Sprintf(" -> %x", state.Target)
	}
	return description, ok
}

// hash returns the file's content hash, or "" if the file is no longer in that state.
func (c *Checker) hash(path string, state pipes.FileState) string {
	state.Target = 0
	return once(&c.hashes, version{path, state}, func() string {
		file, err := os.Open(path)
		if os.IsPermission(err) {
			return "unreadable"
		} else if err != nil {
			return ""
		}
		defer func() { _ = file.Close() }()
		sum := xxh3.New()
		if _, err := io.CopyBuffer(sum, io.LimitReader(file, state.Size), make([]byte, min(state.Size+1, 128<<10))); err != nil || pipes.StateOf(path, pipes.Read) != state {
			return ""
		}
		return fmt.Sprintf("%x", sum.Sum128().Bytes())
	})
}

func hashOfVariable(name string) string {
	value, isSet := os.LookupEnv(name)
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, name, isSet, value)))
}
