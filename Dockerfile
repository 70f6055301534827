# UNTESTED: this image has never been built.
FROM python:3.11-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends postgresql-client-15
COPY . /source
RUN pip install --no-cache-dir --extra-index-url https://download.pytorch.org/whl/cpu /source
RUN useradd --create-home commonground && install -d -o commonground /data /home/commonground/.cache
USER commonground
ENV COMMONGROUND_HOME=/data
ENTRYPOINT ["commonground"]
CMD ["start", "web", "--host", "0.0.0.0"]
