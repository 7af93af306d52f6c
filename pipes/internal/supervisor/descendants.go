package supervisor

import (
	"strconv"
	"syscall"
)

// A Process holds the fields of /proc/PID/stat that this package uses.
type Process struct {
	ID, parent int
	// Runnable is set if the process is running, ready to run or waiting for a disk.
	Runnable bool
	// Ticks is the CPU time of the process and its reaped children, in hundredths of a second.
	Ticks int

	resident int64 // The resident set in bytes, including shared pages.
	forked   bool  // It has forked but not yet called exec.
}

// Descendants lists the processes below root, parents first. It finds none on a host without /proc.
func Descendants(root int) []Process {
	children := map[int][]Process{}
	for _, name := range listFolder("/proc") {
		if process, ok := readProcess(name); ok {
			children[process.parent] = append(children[process.parent], process)
		}
	}
	found := children[root]
	delete(children, root)
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].ID]...)
		delete(children, found[i].ID)
	}
	return found
}

func readProcess(name string) (Process, bool) {
	id, err := strconv.Atoi(name)
	if err != nil {
		return Process{}, false
	}
	// The fields follow the program's name, which is in parentheses and may hold any byte.
	stat := readSmallFile("/proc/" + name + "/stat")
	start := len(stat)
	for start > 0 && stat[start-1] != ')' {
		start--
	}
	const state, parent, flags, userTime, systemTime, childrenUserTime, childrenSystemTime, residentPages = 1, 2, 7, 12, 13, 14, 15, 22
	const forkedFlag = 0x40
	fields := split(stat[start:], ' ')
	if len(fields) <= residentPages {
		return Process{}, false
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(fields[field])
		return n
	}
	return Process{
		ID: id, parent: number(parent),
		Runnable: fields[state] == "R" || fields[state] == "D",
		Ticks:    number(userTime) + number(systemTime) + number(childrenUserTime) + number(childrenSystemTime),
		resident: int64(number(residentPages)) * int64(syscall.Getpagesize()),
		forked:   number(flags)&forkedFlag != 0,
	}, true
}

func listFolder(path string) []string {
	names, _ := readFolder(path)
	return names
}

func readFolder(path string) (names []string, err error) {
	folder, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = syscall.Close(folder) }()
	buffer := make([]byte, 16<<10)
	for {
		n, err := syscall.ReadDirent(folder, buffer)
		if err != nil || n == 0 {
			return names, err
		}
		_, _, names = syscall.ParseDirent(buffer[:n], -1, names)
	}
}

// readSmallFile returns the start of a file, or nothing if it cannot be read.
func readSmallFile(path string) []byte {
	file, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = syscall.Close(file) }()
	buffer := make([]byte, 1024)
	n, _ := syscall.Read(file, buffer)
	return buffer[:max(n, 0)]
}
