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

// eachLiteral visits the operands as literal paths, which need not exist.
func (s *shell) eachLiteral(ctx context.Context, operands []string, visit func(item) error) {
	for _, operand := range operands {
		target, err := s.literal(ctx, operand)
		if err == nil {
			err = visit(target)
		}
		s.fail(err)
	}
}

func (s *shell) makeFolders(ctx context.Context, operands []string) {
	s.eachLiteral(ctx, operands, func(target item) error {
		switch {
		case target.exists && !target.isFolder():
			return withPath(target.shown, isNotFolder)
		case s.flags["p"]:
			return withPath(target.shown, storage.MkdirAll(ctx, target.store, target.Location))
		}
		return withPath(target.shown, target.store.Mkdir(ctx, target.Location))
	})
}

func (s *shell) touch(ctx context.Context, operands []string) {
	s.flags["f"] = true
	s.eachLiteral(ctx, operands, func(target item) error {
		switch {
		case target.isFolder() || target.Size == 0:
		case target.isMarker(): // Leave the manifest as it is; the caller only needs _SUCCESS to exist.
			return nil
		default:
			return withPath(target.shown, isNotZero)
		}
		return s.create(ctx, target, func(io.Writer) error { return nil })
	})
}

func (s *shell) remove(ctx context.Context, operands []string) {
	for _, operand := range operands {
		items, err := s.matches(ctx, operand)
		if !s.flags["f"] || !errors.Is(err, isMissing) {
			s.fail(err)
		}
		for _, found := range items {
			s.fail(withPath(found.shown, s.removeOne(ctx, found)))
		}
	}
}

func (s *shell) removeOne(ctx context.Context, found item) error {
	minutes, _ := strconv.ParseFloat(strings.TrimSpace(s.config.Get("fs.trash.interval", "0")), 64)
	switch {
	case found.isFolder() && !s.flags["r"] && !s.flags["R"]:
		return isFolder
	case storage.Parent(found.Location) == found.Location:
		return pathError("Is the root")
	case minutes > 0 && !s.flags["skipTrash"] && !strings.Contains(found.Location, "/"+trashName+"/") && storage.Name(found.Location) != trashName:
		if err := s.trash(ctx, found); err != nil {
			return pathError("Failed to move to trash: " + err.Error() + ". Consider using -skipTrash option")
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

// trash moves an item to .Trash in the user's home on the same file system, where a NameNode expires it.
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
			return withPath(found.shown, isNotFolder)
		}
		switch children, err := found.children(ctx); {
		case err != nil:
			return err
		case len(children) == 0:
			return withPath(found.shown, found.store.Remove(ctx, found.Location))
		case s.flags["-ignore-fail-on-non-empty"]:
			return nil
		}
		return withPath(found.shown, isNotEmpty)
	})
}
