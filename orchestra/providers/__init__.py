"""One call to one model: its configuration, the clients, its errors and its reply. Also, the choice of provider.

The only package that talks to a model. A client never retries or waits; its caller decides that.
"""
