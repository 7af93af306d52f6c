// Package stream reads and writes the JetStream streams in which a cluster keeps its durable state.
// Its calls retry while NATS is restarting or electing a leader. What the messages mean is left to
// the packages that own them: coordinator/journal, blob and history.
//
// A coordinator calls Provision once. After that any process may use its connection's Client.
package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// MaxPayload is the most data that goes into one message: half of what NATS allows by default.
const MaxPayload = 512 << 10

// A cluster's streams, and the subjects or subject prefixes that each holds. NATS stores these names, so changing one
// would lose an existing cluster's data.
const (
	Journal, JournalSubject = "SLUICE_JOURNAL", "sluice.journal"
	History, HistoryPrefix  = "SLUICE_HISTORY", "sluice.history."
	Logs, LogsPrefix        = "SLUICE_LOGS", "sluice.logs."

	// The names of the blob stream follow the convention of NATS's object store.
	BlobBucket      = "sluice-blobs"
	Blobs           = "OBJ_" + BlobBucket
	BlobChunkPrefix = "$O." + BlobBucket + ".C."
	BlobMetaPrefix  = "$O." + BlobBucket + ".M."
)

// No stream allows direct gets, which a lagging replica could answer. Every read goes to the leader.
var configs = []jetstream.StreamConfig{
	{Name: Journal, Subjects: []string{JournalSubject}},
	{Name: Blobs, Subjects: []string{BlobChunkPrefix + ">", BlobMetaPrefix + ">"}, Discard: jetstream.DiscardNew, AllowRollup: true},
	{Name: History, Subjects: []string{HistoryPrefix + ">"}, MaxMsgsPerSubject: 1},
	{Name: Logs, Subjects: []string{LogsPrefix + ">"}, MaxMsgsPerSubject: 1},
}

// Provision creates the streams that are missing. If replicas is not zero, it also applies that
// number to the streams that exist.
func (c *Client) Provision(ctx context.Context, replicas int) error {
	for _, config := range configs {
		config.Replicas = c.Replicas(replicas)
		// Creating a stream takes many syncs, so the timeout allows for a busy disk.
		try, cancel := context.WithTimeout(ctx, max(2*RequestTimeout, c.RetryFor))
		_, err := c.JetStream.Stream(try, config.Name)
		if errors.Is(err, jetstream.ErrStreamNotFound) || (err == nil && replicas > 0) {
			_, err = c.JetStream.CreateOrUpdateStream(try, config)
		}
		cancel()
		if err != nil {
			return fmt.Errorf("make the stream %s with %d replicas: %w", config.Name, config.Replicas, err)
		}
	}
	return nil
}

// Replicas returns the requested number of copies. For zero it returns the default: three on a NATS
// cluster, which survive the loss of one server, and otherwise one.
func (c *Client) Replicas(requested int) int {
	if requested == 0 && c.JetStream.Conn().ConnectedClusterName() != "" {
		return 3
	}
	return max(requested, 1)
}
