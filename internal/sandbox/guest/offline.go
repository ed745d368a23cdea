package guest

import "fmt"

// ProveOffline fails unless the kernel shows that the container has no route beyond its loopback, and
// no right to make one. It sends no packet: an address that does not answer proves nothing of the others.
func (c *Container) ProveOffline() error { return c.prove("no_routes && no_network_rights") }

// StillOffline repeats the check of the routes. It works from any container in the same network namespace.
func (c *Container) StillOffline() error { return c.prove("no_routes") }

func (c *Container) prove(checks string) error {
	answer, err := c.Ask(checks + " && printf offline")
	if err == nil && answer != "offline" {
		return fmt.Errorf("it cannot be shown to be offline: %s", answer)
	}
	return err
}
