package paperbench

import "testing"

// A tree that is accepted scores between 0 and 1, pruned or not.
func FuzzTrees(f *testing.F) {
	const leaf = `"requirements": "r", "task_category": "Code Development", "sub_tasks": [], "valid_score": 1`
	f.Add([]byte(`{"id": "a", "requirements": "r", "weight": 1, "sub_tasks": [{"id": "b", "weight": 1e300, "score": 1, ` + leaf +
		`}, {"id": "c", "weight": 0, "score": 0.5, ` + leaf + `}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if graded, err := ReadGraded(data); err == nil &&
			!(0 <= graded.Bounds[0] && graded.Bounds[0] <= graded.Bounds[1] && graded.Bounds[1] <= 1+1e-9) {
			t.Errorf("the bounds are %v", graded.Bounds)
		}
		if root, err := ReadRubric(data); err == nil {
			total := 0.0
			for _, leaf := range CodeDev(root).Leaves() {
				total += leaf.Share
			}
			if !(0 <= total && total <= 1+1e-9) {
				t.Errorf("the shares add up to %v", total)
			}
		}
	})
}
