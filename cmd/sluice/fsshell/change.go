package fsshell

import (
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"sluice/internal/storage"
	"sluice/internal/storage/hadoopconf"
)

// eachPlace visits paths that need not exist.
func (s *shell) eachPlace(ctx context.Context, operands []string, visit func(item) error) {
	for _, operand := range operands {
		place, err := s.place(ctx, operand)
		if err == nil {
			err = visit(place)
		}
		s.fail(err)
	}
}

func (s *shell) makeFolders(ctx context.Context, operands []string) {
	s.eachPlace(ctx, operands, func(place item) error {
		switch {
		case place.exists && !place.isFolder():
			return about(place.shown, isNotFolder)
		case s.flags["p"]:
			return about(place.shown, storage.MkdirAll(ctx, place.store, place.Location))
		}
		return about(place.shown, place.store.Mkdir(ctx, place.Location))
	})
}

func (s *shell) touch(ctx context.Context, operands []string) {
	s.flags["f"] = true
	s.eachPlace(ctx, operands, func(place item) error {
		switch {
		case place.isFolder() || place.Size == 0:
		case place.isMarker(): // It is there, which is all that was wanted, and its manifest must stay.
			return nil
		default:
			return about(place.shown, isNotZero)
		}
		return s.create(ctx, place, func(io.Writer) error { return nil })
	})
}

func (s *shell) remove(ctx context.Context, operands []string) {
	for _, operand := range operands {
		items, err := s.matches(ctx, operand)
		if !s.flags["f"] || !errors.Is(err, isMissing) {
			s.fail(err)
		}
		for _, found := range items {
			s.fail(about(found.shown, s.removeOne(ctx, found)))
		}
	}
}

func (s *shell) removeOne(ctx context.Context, found item) error {
	minutes, _ := strconv.ParseFloat(strings.TrimSpace(s.config.Get("fs.trash.interval", "0")), 64)
	switch {
	case found.isFolder() && !s.flags["r"] && !s.flags["R"]:
		return isFolder
	case storage.Parent(found.Location) == found.Location:
		return complaint("Is the root")
	case minutes > 0 && !s.flags["skipTrash"] && !strings.Contains(found.Location, "/"+trashName+"/") && storage.Name(found.Location) != trashName:
		if err := s.trash(ctx, found); err != nil {
			return complaint("Failed to move to trash: " + err.Error() + ". Consider using -skipTrash option")
		}
		return nil
	}
	if err := found.store.RemoveAll(ctx, found.Location); err != nil {
		return err
	}
	s.printf("Deleted %s\n", s.nameOf(found))
	return nil
}

const trashName = ".Trash"

// trash moves an item under the user's home on its own file system, where a NameNode expires it.
func (s *shell) trash(ctx context.Context, found item) (err error) {
	root, path := hadoopconf.Split(found.Location)
	home := root + "/user/" + hadoopconf.User()
	if root == "" {
		if home, err = os.UserHomeDir(); err != nil {
			return err
		}
	}
	target := storage.Join(home, trashName+"/Current"+path)
	if _, err := found.store.Stat(ctx, target); err == nil {
		target += strconv.FormatInt(time.Now().UnixMilli(), 10)
	}
	if err := storage.MkdirAll(ctx, found.store, storage.Parent(target)); err != nil {
		return err
	}
	if err := found.store.Rename(ctx, found.Location, target); err != nil {
		return err
	}
	s.printf("Moved: '%s' to trash at: %s\n", s.nameOf(found), s.nameOf(item{shown: target}))
	return nil
}

func (s *shell) removeFolders(ctx context.Context, operands []string) {
	s.each(ctx, operands, func(found item) error {
		if !found.isFolder() {
			return about(found.shown, isNotFolder)
		}
		switch children, err := found.children(ctx); {
		case err != nil:
			return err
		case len(children) == 0:
			return about(found.shown, found.store.Remove(ctx, found.Location))
		case s.flags["-ignore-fail-on-non-empty"]:
			return nil
		}
		return about(found.shown, isNotEmpty)
	})
}
