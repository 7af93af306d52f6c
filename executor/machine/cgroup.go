package machine

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// limits are the most that a process and its children can use. A memory of zero is unknown.
type limits struct {
	processors int
	memory     int64
}

// withinCgroups lowers the limits to those of the process's cgroups, reading /proc and the cgroups' files below root.
// A limit may be set on any ancestor of the process's own group, as systemd does on a slice and Slurm on a job, and a
// host may keep some controllers in version 1 and others in version 2. A file that cannot be read sets no limit.
//
// The Go runtime follows a processor quota too, but only that of the process's own group, and never below two.
func (l limits) withinCgroups(root string) limits {
	proc, err := procfs.NewFS(filepath.Join(root, "proc"))
	if err != nil {
		return l
	}
	self, err := proc.Self()
	if err != nil {
		return l
	}
	groups, _ := self.Cgroups()
	mounts, _ := self.MountInfo()
	for _, group := range groups {
		for _, folder := range foldersOf(group, mounts) {
			l.lowerTo(filepath.Join(root, folder), group)
		}
	}
	return l
}

// foldersOf returns the folder of a cgroup, and those of its ancestors as far up as they are mounted. A container often
// has only its own part of the tree.
func foldersOf(group procfs.Cgroup, mounts []*procfs.MountInfo) (folders []string) {
	for _, mount := range mounts {
		holdsGroup := mount.FSType == "cgroup2" && isVersion2(group)
		if mount.FSType == "cgroup" && !isVersion2(group) {
			_, holdsGroup = mount.SuperOptions[group.Controllers[0]]
		}
		if !holdsGroup {
			continue
		}
		below, err := filepath.Rel(unescape(mount.Root), group.Path)
		if err != nil || !filepath.IsLocal(below) {
			continue
		}
		for ; below != "."; below = filepath.Dir(below) {
			folders = append(folders, filepath.Join(unescape(mount.MountPoint), below))
		}
		folders = append(folders, unescape(mount.MountPoint))
	}
	return folders
}

func isVersion2(group procfs.Cgroup) bool { return len(group.Controllers) == 0 }

// unescape decodes a path of /proc/self/mountinfo. The names of systemd's groups often contain a backslash.
func unescape(path string) string {
	if !strings.Contains(path, `\`) {
		return path
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(path)
}

// lowerTo applies the limits that one folder of a cgroup's hierarchy sets.
func (l *limits) lowerTo(folder string, group procfs.Cgroup) {
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(folder, name))
		return strings.TrimSpace(string(text))
	}
	if isVersion2(group) {
		l.lowerMemory(read("memory.max"))
		l.lowerMemory(read("memory.high")) // Nothing is killed above this limit, but the group is slowed to a crawl.
		quota, period, _ := strings.Cut(read("cpu.max"), " ")
		l.lowerProcessors(quota, period)
	}
	if slices.Contains(group.Controllers, "memory") {
		l.lowerMemory(read("memory.limit_in_bytes"))
	}
	if slices.Contains(group.Controllers, "cpu") {
		l.lowerProcessors(read("cpu.cfs_quota_us"), read("cpu.cfs_period_us"))
	}
}

// lowerMemory ignores the "max" with which version 2 says that there is no limit. Version 1 says it with a number that
// is larger than any machine's memory.
func (l *limits) lowerMemory(text string) {
	bytes, err := strconv.ParseInt(text, 10, 64)
	if err == nil && bytes > 0 {
		l.memory = min(l.memory, bytes)
	}
}

// lowerProcessors rounds a quota up, so that a limit of one and a half processors is used in full. A quota of "max" or
// -1 is no limit.
func (l *limits) lowerProcessors(quotaText, periodText string) {
	quota, _ := strconv.Atoi(quotaText)
	period, _ := strconv.Atoi(periodText)
	if quota > 0 && period > 0 {
		l.processors = min(l.processors, (quota+period-1)/period)
	}
}
