"""An editor that halolab did not start may hold edits that the kernel cannot see."""

import os

from jupyter_client.manager import start_new_kernel

from halolab.base import material
from halolab.course import notebook, workspace

NOTE = "as it was last saved"


def test_a_mark_says_that_it_is_of_the_saved_file(tmp_path):
    workspace.lay_out(tmp_path)
    env = {k: v for k, v in os.environ.items() if k != notebook.EDITS_ARE_SAVED}
    manager, client = start_new_kernel(cwd=tmp_path / "notebooks", env=env, startup_timeout=600)

    def printed(code, by_a_person=True):
        messages = []
        client.execute_interactive(code, allow_stdin=by_a_person, output_hook=messages.append)
        return "".join(message["content"].get("text", "") for message in messages)

    try:
        assert NOTE in printed("from halolab import lab\nlab.suspect('one')")
        assert "still wrong" in (unattended := printed("lab.suspect('one')", by_a_person=False))
        assert NOTE not in unattended
        assert "save it" in printed("lab.exercise('01_convolve')")
        solution = (material.shipped() / "kernels/solutions/01_convolve.cu").read_text()
        (tmp_path / "kernels/exercises/01_convolve.cu").write_text(solution)
        assert NOTE in printed("lab.exercise('01_convolve')")
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
