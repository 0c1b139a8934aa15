package controller

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"rouse.example/rouse/api/v1alpha1"
)

// managedFieldsAnnotation lists the fields that rouse last set on a ScaledObject,
// so that it can remove those, and no others, when the route drops them.
const managedFieldsAnnotation = "http.keda.sh/managed-fields"

// hpaConfigPath is shared with the user, who may name the HPA there.
var hpaConfigPath = []string{"spec", "advanced", "horizontalPodAutoscalerConfig"}

// withRecord returns the fields, and among them the annotation that lists them.
func (g *generated) withRecord() *unstructured.Unstructured {
	fields := decode(encode(g))
	annotations := fields.GetAnnotations()
	annotations[managedFieldsAnnotation] = string(encode(skeleton(fields.Object)))
	fields.SetAnnotations(annotations)
	return fields
}

// skeleton keeps an object's keys and drops its values.
func skeleton(fields object) object {
	keys := make(object, len(fields))
	for key, value := range fields {
		if nested, ok := value.(object); ok {
			keys[key] = skeleton(nested)
		} else {
			keys[key] = 0
		}
	}
	return keys
}

// mergePatch returns the patch that takes a stored ScaledObject to the wanted
// fields and leaves the user's alone, as kubectl apply would. It is empty if
// nothing differs. A ScaledObject with no record is taken to have the fields of unrecorded.
func mergePatch(stored json.RawMessage, wanted *generated, unrecorded object) (*unstructured.Unstructured, error) {
	current, fields := decode(stored), wanted.withRecord()
	var previous object
	if json.Unmarshal([]byte(current.GetAnnotations()[managedFieldsAnnotation]), &previous) != nil || previous == nil {
		previous = unrecorded
	}
	if _, exists, _ := unstructured.NestedFieldNoCopy(current.Object, hpaConfigPath...); exists && wanted.Spec.Advanced.HPA == nil {
		if err := unstructured.SetNestedMap(fields.Object, object{}, hpaConfigPath...); err != nil {
			return nil, err
		}
	}
	// The server drops an empty map of labels, which would then differ for ever.
	if current.GetLabels() == nil {
		current.SetLabels(map[string]string{})
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(encode(previous), encode(fields.Object), encode(current.Object))
	if err != nil {
		return nil, fmt.Errorf("compare ScaledObject: %w", err)
	}
	return decode(patch), nil
}

// copiedByAddOn is the record that the add-on would have kept: it copies all labels and annotations.
func copiedByAddOn(source *v1alpha1.HTTPScaledObject) object {
	labels, annotations := object{}, object{corev1.LastAppliedConfigAnnotation: 0}
	for key := range source.Labels {
		labels[key] = 0
	}
	for key := range source.Annotations {
		annotations[key] = 0
	}
	return object{"metadata": object{"labels": labels, "annotations": annotations}}
}
