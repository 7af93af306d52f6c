package output

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"sluice/internal/store"
)

// publish puts result in the output's place for good, or leaves that place as it was.
func (s *Staging) publish(ctx context.Context, result string, there occupant) error {
	undo, err := s.moveIn(ctx, result, there)
	if err != nil {
		return err
	}
	if err = s.store.Sync(ctx, store.Parent(s.target)); err == nil {
		return nil
	}
	if undoErr := undo(); undoErr != nil {
		return fmt.Errorf("%w; and taking the output back failed: %w", err, undoErr)
	}
	return err
}

func (s *Staging) moveIn(ctx context.Context, result string, there occupant) (undo func() error, err error) {
	moveOut := func() error { return s.store.Rename(ctx, s.target, result) }
	if there == nothing {
		return moveOut, s.store.Rename(ctx, result, s.target)
	}
	exchange := func() error { return s.store.Exchange(ctx, result, s.target) }
	if err := exchange(); !errors.Is(err, errors.ErrUnsupported) {
		return exchange, err
	}
	if err := s.store.Rename(ctx, s.target, store.Join(s.work, asideName)); err != nil {
		return nil, err
	}
	if err := s.store.Rename(ctx, result, s.target); err != nil {
		return nil, errors.Join(err, s.settleAside(ctx))
	}
	return func() error { return errors.Join(moveOut(), s.settleAside(ctx)) }, nil
}

// settleAside deals with an old output that was renamed aside: it is discarded if a finished output
// has taken its place, and otherwise goes back.
func (s *Staging) settleAside(ctx context.Context) error {
	aside := store.Join(s.work, asideName)
	if _, err := s.store.Stat(ctx, aside); err != nil {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	if s.finished(ctx) {
		// It loses its name first, or a half-removed output could be put back.
		grave := store.Join(s.work, deadPrefix+asideName+"-"+s.jobID)
		if err := s.store.Rename(ctx, aside, grave); err != nil {
			return err
		}
		_ = s.store.RemoveAll(ctx, grave) // Remains that will not go are no obstacle.
		return nil
	}
	if err := s.store.Rename(ctx, aside, s.target); err != nil {
		return fmt.Errorf("putting back the last output: %w", err)
	}
	return nil
}
