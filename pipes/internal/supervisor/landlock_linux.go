package supervisor

import (
	"errors"
	"syscall"
	"unsafe"
)

// From linux/landlock.h.
const (
	sysLandlockCreateRuleset = 444
	sysLandlockAddRule       = 445
	sysLandlockRestrictSelf  = 446

	accessWriteFile = 1 << 1
	accessReadFile  = 1 << 2
	// accessChange covers writing, truncating, creating, removing and renaming any kind of file.
	accessChange     = accessWriteFile | (1<<15 - 1<<4)
	accessUnixSocket = 1 << 16

	scopeAbstractSockets = 1 << 0
	scopeSignals         = 1 << 1
)

// The Landlock ABI versions that introduced each feature.
const (
	landlockTruncation  = 3
	landlockScopes      = 6
	landlockUnixSockets = 9
)

// landlockVersion is negative if the kernel has no Landlock.
func landlockVersion() int {
	const askVersion = 1
	version, _, _ := syscall.RawSyscall(sysLandlockCreateRuleset, 0, 0, askVersion)
	return int(version)
}

// enterLandlock lets the thread change files only in the writable folders, and read all but the hidden files. Unlike a
// read-only mount, it also covers named pipes and sockets, but not a file's mode, owner or times.
func enterLandlock(writable, hidden []string, offline bool) error {
	handled := struct{ files, _, scopes uint64 }{files: accessChange}
	version := landlockVersion()
	if version >= landlockScopes {
		handled.scopes = scopeSignals | scopeAbstractSockets
	}
	if version >= landlockUnixSockets && offline {
		handled.files |= accessUnixSocket
	}
	changes := handled.files
	if len(hidden) > 0 {
		handled.files |= accessReadFile
	}
	ruleset, _, errno := syscall.RawSyscall(sysLandlockCreateRuleset, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return errno
	}
	defer func() { _ = syscall.Close(int(ruleset)) }()
	for _, folder := range writable {
		if err := allow(ruleset, folder, changes); err != nil {
			return err
		}
	}
	if len(hidden) > 0 {
		allowReadingAround(ruleset, "", hidden)
	}
	for _, device := range harmlessDevices {
		if err := allow(ruleset, device, accessWriteFile); err != nil && !errors.Is(err, syscall.ENOENT) {
			return err
		}
	}
	_, _, errno = syscall.RawSyscall(sysLandlockRestrictSelf, ruleset, 0, 0)
	return asError(errno)
}

// allowReadingAround allows reading everything in a folder except the files listed in hidden. Landlock has no deny
// rules, so it allows the folder's entries one by one, and recurses into any that holds such a file.
func allowReadingAround(ruleset uintptr, folder string, hidden []string) {
	for _, name := range listFolder(folder + "/") {
		path, isHidden, holdsHidden := folder+"/"+name, false, false
		for _, file := range hidden {
			isHidden = isHidden || file == path
			holdsHidden = holdsHidden || file != path && within(file, path)
		}
		var stat syscall.Stat_t
		switch {
		case holdsHidden:
			allowReadingAround(ruleset, path, hidden)
		case isHidden, syscall.Lstat(path, &stat) != nil, stat.Mode&syscall.S_IFMT == syscall.S_IFLNK:
		default:
			_ = allow(ruleset, path, accessReadFile) // What cannot be opened stays unreadable.
		}
	}
}

func allow(ruleset uintptr, path string, access uint64) error {
	file, err := syscall.Open(path, openPath|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Close(file) }()
	const pathBeneath = 1
	rule := struct {
		access uint64
		file   int32
	}{access, int32(file)}
	_, _, errno := syscall.RawSyscall6(sysLandlockAddRule, ruleset, pathBeneath, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	return asError(errno)
}
