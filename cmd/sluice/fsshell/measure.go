package fsshell

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"sluice/internal/storage"
)

// usage implements du. Hadoop's second column includes replicas; here it repeats the first.
func (s *shell) usage(ctx context.Context, operands []string) {
	s.entries = []entry{}
	var rows [][3]string
	if s.flags["v"] && !s.JSON {
		rows = append(rows, [3]string{"SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"})
	}
	s.each(ctx, orHere(operands), func(found item) (err error) {
		items := []item{found}
		if found.isFolder() && !s.flags["s"] {
			items, err = found.children(ctx)
		}
		for _, i := range items {
			total, err := i.totalSize(ctx)
			s.fail(err)
			if s.JSON {
				s.addEntry(i, total)
			} else {
				rows = append(rows, [3]string{s.size(total), s.size(total), s.nameOf(i)})
			}
		}
		return err
	})
	var widths [2]int
	for _, row := range rows {
		widths = [2]int{max(widths[0], len(row[0])), max(widths[1], len(row[1]))}
	}
	for _, row := range rows {
		s.printf("%-*s  %-*s  %s\n", widths[0], row[0], widths[1], row[1], row[2])
	}
}

func (i item) totalSize(ctx context.Context) (total int64, err error) {
	err = i.walk(ctx, storage.Visited{}, func(below item) error {
		if !below.isFolder() {
			total += below.Size
		}
		return nil
	})
	return total, err
}

func (s *shell) test(ctx context.Context, operands []string) {
	if len(s.flags) != 1 || len(operands) != 1 {
		s.fail(pathError("Give one of -e, -d, -f, -s, -z, -r and -w, and one path"))
		s.status = statusMisuse
		return
	}
	items, err := s.matches(ctx, operands[0])
	if err != nil && !errors.Is(err, isMissing) {
		s.fail(err)
	}
	if len(items) == 0 || slices.ContainsFunc(items, func(i item) bool {
		return s.flags["d"] && !i.isFolder() || s.flags["f"] && i.isFolder() ||
			s.flags["s"] && i.Size == 0 || s.flags["z"] && i.Size != 0 ||
			s.flags["r"] && !i.allows(unix.R_OK) || s.flags["w"] && !i.allows(unix.W_OK)
	}) {
		s.status = statusFailed
	}
}

// allows checks access on the local disk. It returns true on other stores, which cannot be asked in advance.
func (i item) allows(access uint32) bool {
	return i.root() != "" || unix.Access(i.Location, access) == nil
}
