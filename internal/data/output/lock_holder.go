package output

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/zeebo/xxh3"

	"sluice/internal/fault"
	"sluice/internal/storage"
)

// A lockHolder is a process that holds or held an output's lock. All its fields are encoded in its folder's name,
// so that one listing describes every holder, and no description is ever half written.
type lockHolder struct {
	job, host string
	epoch     uint64
	pid       int
	// pidSpace identifies the boot and the PID namespace in which the PID has meaning. It is "" if that is unknown.
	pidSpace string
}

// The name of a lock holder's folder starts with the version of the work folder's format.
const (
	holderVersion = 1
	holderPrefix  = "run1,"
)

// checkHolderVersion refuses a lock holder's folder of another format version, whose lock cannot be interpreted.
func checkHolderVersion(location string) error {
	var version int
	if _, err := fmt.Sscanf(storage.Name(location), "run%d,", &version); err != nil || version == holderVersion {
		return nil
	}
	refused := fault.OtherVersion(fault.Locked, "the lock "+location, version, holderVersion)
	refused.Next += "; if that run has died, remove the folder"
	return refused
}

var thisPIDSpace = sync.OnceValue(func() string {
	space, err := pidSpace()
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%016x", xxh3.HashString(space))
})

func thisHolder(claim Claim) lockHolder {
	host, _ := os.Hostname() // It is used only in messages.
	return lockHolder{job: claim.Job, host: host, epoch: claim.Epoch, pid: os.Getpid(), pidSpace: thisPIDSpace()}
}

// newName returns a unique name for a lock holder's folder.
func (h lockHolder) newName() string {
	const longestHost = 64
	host := url.QueryEscape(h.host)
	return fmt.Sprintf("%s%016x,%d,%d,%s,%s,%s", holderPrefix, rand.Uint64(), h.epoch, h.pid, h.pidSpace, host[:min(len(host), longestHost)], h.job)
}

func parseHolder(name string) (h lockHolder, ok bool) {
	fields := strings.SplitN(name, ",", 7)
	if !strings.HasPrefix(name, holderPrefix) || len(fields) != 7 {
		return h, false
	}
	epoch, epochErr := strconv.ParseUint(fields[2], 10, 64)
	pid, pidErr := strconv.Atoi(fields[3])
	h = lockHolder{epoch: epoch, pid: pid, pidSpace: fields[4], host: fields[5], job: fields[6]}
	return h, epochErr == nil && pidErr == nil && pid > 0
}

func (h lockHolder) String() string {
	return fmt.Sprintf("job %s, process %d on %s", h.job, h.pid, h.host)
}

// diedHere reports whether the lock holder was a process on this host, and has exited.
func (h lockHolder) diedHere() bool {
	return h.pidSpace != "" && h.pidSpace == thisPIDSpace() && (errors.Is(syscall.Kill(h.pid, 0), syscall.ESRCH) || isZombie(h.pid))
}
