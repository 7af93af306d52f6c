package task

import (
	"context"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sluice/internal/protocol"
)

var fourSlots = protocol.Machine{Slots: 4, Memory: 8, GPUs: []string{"0", "1"}}

func TestALargeAttemptIsNotOvertaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlots(fourSlots, 0)
		first, _ := s.acquire(t.Context(), protocol.Resources{})
		large, giveUp := context.WithCancel(t.Context())
		admitted := make(chan string, 2)
		ask := func(ctx context.Context, name string, want protocol.Resources) {
			go func() {
				if _, err := s.acquire(ctx, want); err == nil {
					admitted <- name
				}
			}()
			synctest.Wait()
		}
		ask(large, "large", protocol.Resources{CPUs: 4})
		ask(t.Context(), "small", protocol.Resources{})
		if len(admitted) > 0 {
			t.Fatalf("the %s attempt was admitted while the large one waits", <-admitted)
		}
		giveUp()
		if name := <-admitted; name != "small" {
			t.Errorf("the %s attempt was admitted after it was cancelled", name)
		}
		s.release(first)
	})
}

func TestNothingIsGrantedTwiceOrLost(t *testing.T) {
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			s, random := newSlots(fourSlots, 0), rand.New(rand.NewPCG(seed, 0))
			var mu sync.Mutex
			var inUse protocol.Resources
			held := map[any]bool{}
			mark := func(grant protocol.Grant, isHeld bool, count func(protocol.Resources, protocol.Resources) protocol.Resources) {
				mu.Lock()
				defer mu.Unlock()
				names := []any{grant.Slot}
				for _, gpu := range grant.GPUs {
					names = append(names, gpu)
				}
				for _, name := range names {
					if held[name] == isHeld {
						t.Errorf("seed %d: %#v is granted twice", seed, name)
					}
					held[name] = isHeld
				}
				inUse = count(inUse, grant.Resources())
				if !fourSlots.Offer().Covers(inUse) {
					t.Errorf("seed %d: %+v are in use", seed, inUse)
				}
			}
			var attempts sync.WaitGroup
			for range 40 {
				want := protocol.Resources{CPUs: random.IntN(6), Memory: random.Int64N(11), GPUs: random.IntN(4)}
				patience, work := time.Duration(random.IntN(60)), time.Duration(random.IntN(4))
				attempts.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					defer cancel()
					grant, err := s.acquire(ctx, want)
					if err != nil {
						return
					}
					mark(grant, true, protocol.Resources.Plus)
					time.Sleep(work)
					mark(grant, false, protocol.Resources.Minus)
					s.release(grant)
				})
			}
			attempts.Wait()
			// If anything was lost, this waits for ever, which synctest reports.
			if _, err := s.acquire(t.Context(), fourSlots.Offer()); err != nil {
				t.Fatal(err)
			}
		})
	}
}
