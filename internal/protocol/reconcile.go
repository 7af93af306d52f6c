package protocol

import "errors"

// Reconcile compares the attempts in a heartbeat with those that its reply wants. It is the one place
// where a reply is interpreted: the executor and the simulator both call it.
//
// It returns the attempts to forget, because the coordinator has their outcome, and those to stop.
// hasSlot is asked about recalled attempts, since one may have got a slot after the heartbeat was sent.
// After an error the executor must ignore the whole reply. Otherwise it adopts reply.Epoch and goes on
// to the reply's Start, Pages, Release, Exit and More.
func (sent Heartbeat) Reconcile(reply HeartbeatReply, hasSlot func(attemptID string) bool) (forget, stop []string, err error) {
	if reply.Refusal != "" {
		return nil, nil, errors.New(reply.Refusal)
	}
	if reply.Epoch < sent.Epoch {
		return nil, nil, errors.New("a coordinator that has been replaced answered")
	}
	wanted, recalled := map[string]bool{}, map[string]bool{}
	for _, id := range reply.Keep {
		wanted[id] = true
	}
	for _, assignment := range reply.Start {
		wanted[assignment.ID] = true
	}
	for _, id := range reply.Recall {
		recalled[id] = true
	}
	for _, report := range sent.Attempts {
		switch id := report.ID; {
		case report.Outcome != nil:
			forget = append(forget, id)
		case !wanted[id], recalled[id] && !hasSlot(id):
			stop = append(stop, id)
		}
	}
	return forget, stop, nil
}
