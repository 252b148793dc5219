"""The results of `explain` and `compare` need no extension, and load Pygments only when shown."""

from support import printed_by


def test_results_show_as_html_without_the_extension(context):
    script = """
        import sys
        queue = cl.CommandQueue(spirkit.create_context())
        module = spirkit.Module(assemble(kernel_text("OpStore %data %2_"), "k.spvasm"))
        kernel = spirkit.Program(queue.context, module).build().k
        given = kernel, queue, (1,), None, to_device(queue, np.zeros(1, np.int32))
        for name in [name for name in sys.modules if name.startswith("pygments")]:
            del sys.modules[name]  # pytest, which `support` imports, has loaded it.

        explanation = spirkit.explain(*given)
        runs = spirkit.compare(*given, strategies=["buffer"], devices=[queue.device])
        assert "buffer" in repr(runs) and "Route" in repr(explanation)
        assert "pygments" not in sys.modules

        assert "<td>buffer</td>" in runs._repr_html_()
        assert '<span class="keyword">OpStore</span>' in explanation._repr_html_()
        print(sorted({"pygments", "spirkit.jupyter"} & sys.modules.keys()))
    """
    assert printed_by(script) == "['pygments']"
