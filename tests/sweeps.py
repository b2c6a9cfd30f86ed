"""Which cases of the costly tests `course.py test` keeps. `course.py sweeps` runs the others."""

from collections import defaultdict

import pytest

# A number keeps that many cases, evenly spread. A parameter's name keeps one for each of its values.
KEPT = {
    "test_against_hardware.py::test_course_kernel": 12,
    "test_against_host_compiler.py::test_a_random_body": 4,
    "test_commands.py::test_a_name_outside_the_consoles_code_page": 1,
    "test_commands.py::test_record_needs_a_gpu_and_results_are_not_replaced": 0,
    "test_demos.py::test_a_demos_edit_makes_the_promised_difference": 6,
    "test_direct_kernels.py::test_any_filter_is_right_and_clean": 3,
    "test_direct_kernels.py::test_few_filters_is_right_and_clean": 3,
    "test_estimates.py::test_a_sample_of_the_stored_times_is_met": 0,
    "test_exec.py::test_stopping_it_leaves_nothing_behind": 1,
    "test_fused_bias.py::test_the_library_kernels": 2,
    "test_fused_bias.py::test_the_other_users_of_the_fast_product": 1,
    "test_grading.py::test_a_runaway_submission_is_stopped_and_the_rest_is_marked": 1,
    "test_host_exercise.py::test_marks": 3,
    "test_kernels.py::test_compiles_for_the_oldest_card": 8,
    "test_kernels.py::test_right_and_clean": "file",
    "test_lessons.py::test_nbval_is_strict": 0,
    "test_library.py::test_random_shapes": 10,
    "test_library.py::test_the_tuned_path_builds_no_patch_matrix": 6,
    "test_library.py::test_whatever_can_be_chosen_is_right_and_clean": 3,
    "test_mutants.py::test_the_marker_agrees_with_the_oracle": 1,
    "test_narrow_floats.py::test_the_sanitizer_finds_nothing_in_the_headers": 1,
    "test_options.py::test_accepted_options_give_right_values": 6,
    "test_own_course.py::test_a_newer_handout_keeps_a_students_changes": 1,
    "test_own_course.py::test_a_skeleton_from_an_earlier_handout_earns_nothing": 0,
    "test_own_plans.py::test_a_grid_that_is_right_only_at_small_sizes_is_refused": 1,
    "test_programs.py::test_as_on_an_h100": 10,
    "test_programs.py::test_refusals": 4,
    "test_released_course.py::test_a_released_lesson_runs_with_all_its_times": 1,
    "test_simulator_limits.py::test_memory_at_the_largest_size": 0,
    "test_site_in_browser.py::test_a_lesson_fits_a_projector_and_a_phone": 4,
    "test_suspects.py::test_run_all": 0,
    "test_tensor_exercises.py::test_what_a_changed_solution_is_told": 4,
    "test_tensor_library.py::test_portable_tilings_are_right_and_clean": 2,
    "test_tensor_library.py::test_split_values_have_float32s_error_at_any_magnitude": 2,
    "test_tensor_library.py::test_the_first_choice_assembles_for_its_card": 1,
}


def spread(cases, count):
    count = min(count, len(cases))
    return [cases[(2 * part + 1) * len(cases) // (2 * count)] for part in range(count)]


def sample(cases, rule):
    if isinstance(rule, int):
        return spread(cases, rule)
    alike = defaultdict(list)
    for case in cases:
        alike[case.callspec.params[rule]].append(case)
    return [case for group in alike.values() for case in spread(group, 1)]


def mark(items):
    """Cases for a GPU all stay: they are quick there, and skipped elsewhere."""
    tests = defaultdict(list)
    for item in items:
        if not item.get_closest_marker("gpu") and not item.get_closest_marker("slow"):
            tests[f"{item.path.name}::{item.name.partition('[')[0]}"].append(item)
    for name in KEPT.keys() & tests.keys():
        for case in set(tests[name]) - set(sample(tests[name], KEPT[name])):
            case.add_marker(pytest.mark.slow)
