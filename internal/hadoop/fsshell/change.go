package fsshell

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	"sluice/internal/store"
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
			return about(place.shown, store.MkdirAll(ctx, place.store, place.Location))
		}
		return about(place.shown, place.store.Mkdir(ctx, place.Location))
	})
}

func (s *shell) touch(ctx context.Context, operands []string) {
	s.flags["f"] = true
	s.eachPlace(ctx, operands, func(place item) error {
		if !place.isFolder() && place.Size > 0 {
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
	case store.Parent(found.Location) == found.Location:
		return complaint("Is the root")
	case minutes > 0 && !s.flags["skipTrash"]:
		return complaint("fs.trash.interval is set, but Sluice keeps no trash; -skipTrash deletes for good")
	}
	if err := found.store.RemoveAll(ctx, found.Location); err != nil {
		return err
	}
	s.printf("Deleted %s\n", s.nameOf(found))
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
