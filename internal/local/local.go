// Package local marks the context values that belong to one worker.
package local

// Key is the context key of a factory.Local, by address. A task's context never looks for a *Key
// among the values that its submitter lent.
type Key struct {
	_ byte // values of size zero may share an address
}
