"""Answer a file of questions from a knowledge base, with sources, on rate-limited model providers.

What `__init__.pyi` lists is public, and makes up `__all__`. All else is private. Imports run down this list only:

    cli, web                               the commands; the dashboard
    local                                  one machine: `Orchestrator`, and the private cluster
    cluster                                all that knows Redis or Celery
    analysis                               finished runs as evaluations, episodes and rebuilt prompts
    answering                              plan a question, answer a sub-task, synthesise
    ingest, forms, library                 documents in; a customer's workbook; approved answers
    providers, plugins, retrieval, sheets  models; users' code; search; question and result files
    context                                what a model is sent
    schemas, text                          shared values and the scenario; words, numbers and dates
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = sorted([*_names, "__version__"])
