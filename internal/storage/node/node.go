// Package node is the node:// store.
package node

import "sluice/internal/storage"

// Aliases, until the code has moved.
type (
	Directory = storage.Nodes
	Executor  = storage.Node
)

// Forwarders, until the code has moved.
var (
	WithDirectory = storage.WithNodes
	OnCluster     = storage.OnCluster
	NewServer     = storage.NewShare
)

// ServerPath is where an executor serves its shared folders.
const ServerPath = storage.SharePath
