package fsshell

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"slices"
	"strconv"
	"syscall"
	"time"

	"sluice/internal/storage"
)

func orHere(operands []string) []string {
	if len(operands) == 0 {
		return []string{"."}
	}
	return operands
}

// An entry is a line of ls or du, as JSON.
type entry struct {
	Path     string    `json:"path"`
	Folder   bool      `json:"folder"`
	Size     int64     `json:"size"`
	Modified time.Time `json:"modified,omitzero"`
}

func (s *shell) addEntry(i item, size int64) {
	s.entries = append(s.entries, entry{i.shown, i.isFolder(), size, i.ModTime})
}

func (s *shell) list(ctx context.Context, operands []string) {
	s.entries = []entry{}
	l := lister{shell: s, owners: map[[2]uint32][2]string{}, sizeWidth: 10}
	s.each(ctx, orHere(operands), func(found item) error {
		if !found.isFolder() || s.flags["d"] {
			return l.print(ctx, []item{found}, nil)
		}
		return l.folder(ctx, found, storage.Visited{found.ID: true})
	})
}

// A lister prints the lines of ls. Its columns only ever widen, as Hadoop's do.
type lister struct {
	*shell
	owners                            map[[2]uint32][2]string
	ownerWidth, groupWidth, sizeWidth int
}

func (l *lister) folder(ctx context.Context, folder item, visited storage.Visited) error {
	children, err := folder.children(ctx)
	if err != nil {
		return err
	}
	if len(children) > 0 && !l.flags["R"] && !l.flags["C"] && !l.JSON {
		l.printf("Found %d items\n", len(children))
	}
	if l.flags["t"] {
		slices.SortStableFunc(children, func(a, b item) int { return b.ModTime.Compare(a.ModTime) })
	} else if l.flags["S"] {
		slices.SortStableFunc(children, func(a, b item) int { return cmp.Compare(b.Size, a.Size) })
	}
	if l.flags["r"] {
		slices.Reverse(children)
	}
	return l.print(ctx, children, visited)
}

// print lists items and, under -R, the folders among them that are not yet visited.
func (l *lister) print(ctx context.Context, items []item, visited storage.Visited) error {
	owners := make([][2]string, len(items))
	for n, i := range items {
		owners[n] = l.ownerOf(i)
		l.ownerWidth, l.groupWidth = max(l.ownerWidth, len(owners[n][0])), max(l.groupWidth, len(owners[n][1]))
		l.sizeWidth = max(l.sizeWidth, len(strconv.FormatInt(i.Size, 10)))
	}
	for n, i := range items {
		l.line(i, owners[n])
		if l.flags["R"] && visited != nil && i.isFolder() && visited.First(i.Info) {
			l.fail(l.folder(ctx, i, visited))
		}
	}
	return ctx.Err()
}

func (l *lister) line(i item, owner [2]string) {
	if l.JSON {
		l.addEntry(i, i.Size)
		return
	}
	if !l.flags["C"] {
		copies := "1"
		if i.isFolder() {
			copies = "-"
		}
		l.printf("%s %3s %-*s %-*s %*s %s ", i.Mode&(fs.ModeDir|fs.ModePerm), copies, l.ownerWidth, owner[0],
			l.groupWidth, owner[1], l.sizeWidth, l.size(i.Size), i.ModTime.Local().Format("2006-01-02 15:04"))
	}
	l.printf("%s\n", l.nameOf(i))
}

// ownerOf returns the user and group of a local file, and hyphens for a remote one.
func (l *lister) ownerOf(i item) [2]string {
	info, err := os.Stat(i.Location)
	if err != nil {
		return [2]string{"-", "-"}
	}
	owner, _ := info.Sys().(*syscall.Stat_t)
	ids := [2]uint32{owner.Uid, owner.Gid}
	names, known := l.owners[ids]
	if !known {
		names = [2]string{fmt.Sprint(owner.Uid), fmt.Sprint(owner.Gid)}
		if found, err := user.LookupId(names[0]); err == nil {
			names[0] = found.Username
		}
		if found, err := user.LookupGroupId(names[1]); err == nil {
			names[1] = found.Name
		}
		l.owners[ids] = names
	}
	return names
}

// size formats a number of bytes; with -h, as in "1.5 K".
func (s *shell) size(bytes int64) string {
	if !s.flags["h"] || bytes < 1024 {
		return strconv.FormatInt(bytes, 10)
	}
	unit, prefixes := int64(1024), "KMGTPE"
	for float64(bytes)/float64(unit) >= 1023.95 {
		unit, prefixes = unit*1024, prefixes[1:]
	}
	if bytes%unit == 0 {
		return fmt.Sprintf("%d %c", bytes/unit, prefixes[0])
	}
	return fmt.Sprintf("%.1f %c", float64(bytes)/float64(unit), prefixes[0])
}
