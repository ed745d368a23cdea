package result

// Observed is what a replay was seen to do. Paths are the sandbox's, and sorted.
type Observed struct {
	Programs []string `json:"programs"`
	Inputs   []string `json:"inputs"`
	// Truncated is set when there were more than is kept. Lacks is right all the same.
	Truncated bool `json:"truncated,omitempty"`
	// Lacks says, a phrase each, what the task requires and the replay did not do, such as "open /home/inputs/mesh".
	Lacks []string `json:"lacks,omitempty"`
}
