// Package peers connects the executors of a launched run to each other. One executor dials another directly, with TLS, if
// any of that host's addresses can be reached. Otherwise the launching machine relays between their two links.
//
// The launching machine has a Relay, and each host an Endpoint.
package peers

import (
	"context"
	"fmt"
	"sync"

	"sluice/internal/cluster/launch/link"
)

const (
	// addressesOperation asks a host where it listens, and connectOperation connects to its server. The Relay passes
	// both on to the host with the ID in the request.
	addressesOperation = "addresses"
	connectOperation   = "connect"
)

// An ID is a host's number within the run.
type ID int

const hostFormat = "host-%d.launched"

// URL returns the address by which the other executors know a host. Only Endpoint.Dial can resolve it.
func (id ID) URL() string { return "http://" + fmt.Sprintf(hostFormat, id) }

func parseAddress(address string) (id ID, err error) {
	if _, err := fmt.Sscanf(address, hostFormat, &id); err != nil {
		return 0, fmt.Errorf("%s is not a host of this run", address)
	}
	return id, nil
}

// A Relay passes calls from one host to another. The zero value is ready for use.
type Relay struct {
	links sync.Map // From an ID to its *link.Link.
}

// Add makes a host reachable.
func (r *Relay) Add(id ID, toHost *link.Link) { r.links.Store(id, toHost) }

// Remove undoes Add.
func (r *Relay) Remove(id ID) { r.links.Delete(id) }

func (r *Relay) linkTo(id ID) (*link.Link, error) {
	toHost, ok := r.links.Load(id)
	if !ok {
		return nil, fmt.Errorf("the host at %s has left the run", id.URL())
	}
	return toHost.(*link.Link), nil
}

// Handlers returns the operations that an Endpoint calls.
func (r *Relay) Handlers() link.Handlers {
	return link.Handlers{addressesOperation: link.Answer(r.addresses), connectOperation: link.Handle(r.connect)}
}

func (r *Relay) addresses(ctx context.Context, id ID) (addresses []string, err error) {
	toHost, err := r.linkTo(id)
	if err == nil {
		err = toHost.Do(ctx, addressesOperation, id, &addresses)
	}
	return addresses, err
}

func (r *Relay) connect(ctx context.Context, id ID, from *link.Call) error {
	toHost, err := r.linkTo(id)
	if err != nil {
		return err
	}
	to, err := toHost.Start(ctx, connectOperation, id)
	if err == nil {
		link.Splice(from, to)
	}
	return err
}
